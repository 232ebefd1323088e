"""From the flags of `headway pickem` to a pool."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Any

from headway.apps.pickem.pools.rules import MOST_ENTRIES, Pool, keep_pool, pool_at
from headway.cli.display.output import say
from headway.core.errors import UsageError, check_number
from headway.store.schema import store_path


def chosen_pool(args: Namespace) -> Pool | None:
    check_number("entries", args.entries, 2, MOST_ENTRIES, whole=True)
    changes = _changes(args)
    if args.pool or args.pool_file:
        has_file = args.action == "week" or args.pool_file
        pool = (
            pool_at(file_of(args), args.pool, changes) if has_file else Pool(args.pool, args.pool, **changes)
        )
        if not changes or pool.kind in ("straight", "confidence"):
            return pool
    if changes:
        raise UsageError(f"--{next(iter(changes))} goes with --pool straight or --pool confidence.")
    return None


def keep(args: Namespace, pool: Pool) -> None:
    if keep_pool(file_of(args), pool, _changes(args)):
        is_assumed = pool.kind in ("straight", "confidence") and args.entries is None
        size = f" It is taken to have {pool.entries} entries: --entries N changes that." if is_assumed else ""
        say(f"The pool's rules are kept in {file_of(args)}.{size}")


def file_of(args: Namespace) -> Path:
    return args.pool_file or store_path(args.db).parent / "pools" / f"{args.pool}.toml"


def _changes(args: Namespace) -> dict[str, Any]:
    return {key: value for key in ("entries", "prize", "rivals") if (value := getattr(args, key, None))}
