import textwrap

import click

lazy from geoship.cards import Card
lazy from geoship.models import bundled_names, load_model


@click.command("models")
@click.argument("names", nargs=-1, metavar="[NAME|PATH]...")
def command(names: tuple[str, ...]) -> None:
    """Show the cards of the bundled models, or of those named."""
    click.echo("\n\n".join(_page(load_model(name).card) for name in names or bundled_names()))


def _page(card: Card) -> str:
    shape = "oriented hulls" if card.oriented else "upright boxes"
    sections = {
        "Finds": [f"{', '.join(card.classes)}, as {shape}, from a score of {card.min_score:g}"],
        "Training": [card.training],
        "Figures": [f"{measure}: {figure}" for measure, figure in card.figures.items()],
        "Limits": list(card.limits),
        "Data": list(card.credits),
        "Terms": [card.terms],
    }
    lines = [f"{click.style(card.name, bold=True)}  {card.summary}"]
    for title, items in sections.items():
        for number, item in enumerate(items):
            lines += textwrap.wrap(
                item, 110, initial_indent=f"  {'' if number else title:10}", subsequent_indent=" " * 14
            )
    return "\n".join(lines)
