"""The page's scenario and results, as files."""

from collections.abc import Mapping
from io import BytesIO, StringIO
from zipfile import ZIP_DEFLATED, ZipFile

from ruamel.yaml import YAML

from abm.settings.scenario import Scenario
from scenarios.dashboard.recording import RecordedModel
from scenarios.reporting.formats import as_csv
from scenarios.tables import population_table


def scenario_file(scenario: Scenario) -> bytes:
    """Every setting, as YAML for `flabm run`."""
    text, yaml = StringIO(), YAML(typ="safe", pure=True)
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(scenario.model_dump(mode="json"), text)
    return (
        b"# Saved from the dashboard. `flabm run` repeats its rounds.\n" + text.getvalue().encode()
    )


def results_file(models: Mapping[str, RecordedModel]) -> bytes:
    """A ZIP archive of the scenario and the tables so far. The second run's are in `compared`."""
    buffer = BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
        for folder, model in zip(("", "compared/"), models.values(), strict=False):
            archive.writestr(f"{folder}scenario.yaml", scenario_file(model.settings))
            tables = model.tables() | {"population": population_table(model.population)}
            for name, table in tables.items():
                archive.writestr(f"{folder}{name}.csv", as_csv(table.to_pandas()))
    return buffer.getvalue()
