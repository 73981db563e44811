"""Modelled warehouse time. The servers really wait as long as the model says, so this takes some minutes."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

from benchmarks import peers
from benchmarks.rig import print_table, run
from target_snowflake.limits import cores
from tests.support.free_warehouse import CostModel, needs_warehouse
from tests.support.snowflake_server import SnowflakeServer

# A MERGE of 250,000 rows takes 6.5 s.
COSTS = CostModel(per_login=1, per_statement=1, per_row_merged=5.5 / 250_000)
BATCH_SIZES = (100_000, 20_000)


def bill(rig):
    cases = [
        (name, source.path, source.settings | {"batch_size_rows": batch_size})
        for name, source in rig.inputs(["narrow", "cdc"]).items()
        for batch_size in BATCH_SIZES
    ]
    peers.command("pipelinewise", {})
    # The old target keeps to one core, so each core can run one.
    with ThreadPoolExecutor(cores()) as pool:
        olds = list(pool.map(lambda case: _old_target(rig, *case), cases))

    def rows():
        for (name, path, settings), old in zip(cases, olds, strict=True):
            ours = _ours(rig, path, settings)
            cells = [f"{mine:,.0f} / {theirs:,.0f}" for mine, theirs in zip(ours, old, strict=True)]
            yield name, f"{settings['batch_size_rows']:,}", *cells, f"{ours[-1] / old[-1]:.2f}"

    headings = ["Shape", "Batch size", "Logins", "Statements", "Wall, s", "Awake, s", "Awake, ratio"]
    print_table("Modelled: this target / the old target", headings, rows())


def _ours(rig, path, settings):
    with SnowflakeServer(free=True, costs=COSTS) as server:
        wall, usage = run(rig.target(server, settings), path), server.usage()
    return usage.logins, usage.statements, wall, usage.awake_seconds


def _old_target(rig, name, path, settings):
    usage_path = rig.folder / f"usage-{name}-{settings['batch_size_rows']}.json"
    wall = run(peers.command("pipelinewise", settings | {"costs": asdict(COSTS), "usage_path": str(usage_path)}), path)
    usage = json.loads(usage_path.read_text())
    computing = [(started, ended) for verb, started, ended in usage["statements"] if needs_warehouse(verb)]
    awake = max(ended for _, ended in computing) - min(started for started, _ in computing)
    return usage["logins"], len(usage["statements"]), wall, awake
