"""Train a model. The only part of geoship, with CUDA, that needs torch."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path
from time import monotonic

import numpy as np
from msgspec.structs import replace
from tqdm.contrib.logging import logging_redirect_tqdm

from geoship.backends.torch import torch_device
from geoship.bars import Bar
from geoship.datasets import Sample
from geoship.errors import GeoshipError
from geoship.models import DEFAULT
from geoship.training.learner import Learner
from geoship.training.pictures import Pictures
from geoship.training.run import LAST, Check, Progress, draw_curves, load_checkpoint, save_checkpoint, save_model
from geoship.training.samples import Sampler
from geoship.training.start import choose_recipe, first_network, fit_to_data
from geoship.training.validation import held_out, validate

CHECKPOINT_SECONDS = 60
CHECKS_AT = (0.15, 0.3, 0.45, 0.6, 0.72, 0.82, 0.9, 0.96, 1.0)
SECONDS_BETWEEN_CHECKS = 60
"""At the least, so that a short run is not mostly validation. The last check is always made."""
FEWEST_TO_CHOOSE = 50
"""With fewer val ships the best checkpoint and threshold are chance, so the last and the card's own are kept."""

log = logging.getLogger("geoship")


def train(
    data: str | Path,
    run: str | Path,
    *,
    model: str | Path = DEFAULT,
    from_scratch: bool = False,
    minutes: float | None = None,
    epochs: int | None = None,
    resume: bool = False,
    device: str = "auto",
) -> Progress:
    """Train into the folder `run`. With `resume`, the run's own recipe holds, and its budget unless one is given."""
    data, run, where = Path(data), Path(run), torch_device(device)
    if minutes and epochs:
        raise GeoshipError("--minutes and --epochs are two budgets for one run. Give one of them.")
    if resume:
        progress, state = load_checkpoint(run)
        pictures, parent = Pictures(data, progress.recipe), None
        if (len(pictures.all), pictures.names) != (progress.images, progress.recipe.card.classes):
            raise GeoshipError(f"{data}: not the data that {run} began with. To fine-tune on it, use --model {run}.")
    else:
        if run.is_file() or (run.is_dir() and any(run.iterdir())):
            raise GeoshipError(f"{run}: already exists. Add --resume to go on with that run, or name a new folder.")
        recipe, parent = choose_recipe(model, run.resolve().name, from_scratch, where)
        pictures = Pictures(data, recipe)
        progress = Progress(recipe=fit_to_data(recipe, parent, pictures, data), images=len(pictures.all))
    if minutes or epochs:
        progress.minutes, progress.recipe = minutes, replace(progress.recipe, epochs=epochs or progress.recipe.epochs)

    learner = Learner(first_network(progress.recipe, parent), Sampler(pictures, progress.recipe), where)
    if resume:
        learner.restore(state)
    else:
        save_checkpoint(run, progress, learner.state())
    _learn(learner, progress, run, held_out(pictures.validation))
    return progress


def _learn(learner: Learner, progress: Progress, run: Path, val: list[Sample]) -> None:
    bar = Bar(total=1, initial=progress.done, leave=True, bar_format="{l_bar}{bar}| {remaining} left{postfix}")
    saved, checked, losses = monotonic(), progress.seconds, []
    with bar, logging_redirect_tqdm([log], Bar):
        for before, loss in _steps(learner, progress):
            if not math.isfinite(sum(loss)):
                raise GeoshipError(f"{run}: the loss is no longer finite. Train again with a lower `rate`.")
            losses.append(loss)
            bar.set_postfix_str(f"epoch {progress.epoch:.1f}, loss {np.sum(np.mean(losses[-50:], 0)):.3f}", False)
            bar.update(progress.done - before)

            checking = any(before < mark <= progress.done for mark in CHECKS_AT)
            checking &= progress.done == 1 or progress.seconds - checked > SECONDS_BETWEEN_CHECKS
            if checking:
                checked = progress.seconds
                _check(learner, progress, run, val, Check(progress.epoch, *np.mean(losses, 0).tolist()))
                losses.clear()
            if checking or monotonic() - saved > CHECKPOINT_SECONDS:
                save_checkpoint(run, progress, learner.state())
                saved = monotonic()


def _steps(learner: Learner, progress: Progress) -> Iterator[tuple[float, tuple[float, float]]]:
    """Take what is left of the run, and give for each step the share that was done before it, and its losses."""
    for stage, begins, ends in progress.recipe.stages():
        if progress.done >= ends:
            continue
        batches = learner.follow(stage, progress.step)
        while (before := progress.done) < ends:
            began = monotonic()
            batch = next(batches)
            progress.loading_seconds += monotonic() - began
            loss = learner.learn(batch, progress.step, (before - begins) / (ends - begins))
            progress.step += 1
            progress.seconds += monotonic() - began
            yield before, loss


def _check(learner: Learner, progress: Progress, run: Path, val: list[Sample], check: Check) -> None:
    """Validate, and write the averaged network as the last model and, if it is so, as the best."""
    card = progress.recipe.card
    story = f"{progress.epoch:.1f} epochs over {progress.images} images, in {progress.seconds / 60:.1f} minutes."
    line = f"epoch {progress.epoch:.1f}: loss {check.finding_loss + check.placing_loss:.3f}"
    weights = learner.weights()
    if scores := validate(learner.detector(weights), val):
        check.ap50, check.ap50_95, check.f1 = scores.ap50, scores.ap50_95, scores.f1
        figures = f"AP50 {scores.ap50:.3f}, AP50:95 {scores.ap50_95:.3f}, F1 {scores.f1:.3f}"
        card, line = replace(card, figures={f"{len(val)} val images": figures}), f"{line}, {figures}"
    choosing = scores is not None and scores.labels >= FEWEST_TO_CHOOSE and scores.f1 > 0
    if scores and choosing:
        card = replace(card, min_score=math.floor(scores.best_score * 1000) / 1000)
        story += " The val images chose the checkpoint and the threshold."
    card = replace(card, training=f"{card.training} {story}".strip())
    save_model(run / LAST, card, weights)
    if not choosing or all(check.merit >= earlier.merit for earlier in progress.checks):
        save_model(run, card, weights)
    progress.checks.append(check)
    draw_curves(run, progress.checks)
    log.info(line)
