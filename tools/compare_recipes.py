"""Train variants of one recipe for the same number of epochs, and print a table of their scores.

    python tools/compare_recipes.py DATA.yaml RECIPE.yaml -o RUNS --epochs 10 \\
        --vary "box_loss: v-ciou" "box_loss: ciou" --test clear/data.yaml foggy/data.yaml --seeds 2

Each variant is YAML laid over the recipe. The last weights are scored, so the test images choose nothing.
Running the same command again goes on where it stopped.
"""

import argparse
import hashlib
from pathlib import Path

import numpy as np
import yaml

from geoship.evaluation.models import evaluate_model
from geoship.training import train
from geoship.training.run import CHECKPOINT, LAST


def overlaid(base, changes):
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: overlaid(base.get(key), value) for key, value in changes.items()}


def trained(options, variant, seed):
    recipe = overlaid(yaml.safe_load(options.recipe.read_bytes()), yaml.safe_load(variant))
    text = yaml.safe_dump(recipe | {"seed": seed, "epochs": options.epochs})
    run = options.output / hashlib.sha256(text.encode()).hexdigest()[:8]
    options.output.mkdir(parents=True, exist_ok=True)
    run.with_suffix(".yaml").write_text(text)
    train(options.data, run, model=run.with_suffix(".yaml"), resume=(run / CHECKPOINT).exists())
    return run / LAST


def cell(models, test):
    """AP50 / AP50:95, each as the mean over the seeds and half their range."""
    scores = np.array([(each.ap50, each.ap50_95) for each in (evaluate_model(test, model) for model in models)])
    return " / ".join(f"{ap.mean():.3f}" + (f" ± {np.ptp(ap) / 2:.3f}" if len(ap) > 1 else "") for ap in scores.T)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--epochs", type=int, required=True)
    parser.add_argument("--vary", nargs="+", required=True, metavar="YAML")
    parser.add_argument("--test", nargs="+", type=Path, metavar="DATA.yaml", help="default: DATA.yaml")
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    tests = arguments.test or [arguments.data]
    print("| AP50 / AP50:95", *(test.resolve().parent.name for test in tests), sep=" | ", end=" |\n")
    print("|---" * (len(tests) + 1) + "|")
    for change in arguments.vary:
        runs = [trained(arguments, change, seed) for seed in range(arguments.seeds)]
        print(f"| `{change}`", *(cell(runs, test) for test in tests), sep=" | ", end=" |\n", flush=True)
