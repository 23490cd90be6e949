"""Who gets which bucket. A bucket is granted only while no worker can still be acting on it."""

from collections.abc import Mapping, Set

from metalshard.crds.buckets import BUCKETS
from metalshard.kube.assignment import Assignment, Share, Standing


def is_rolled_back(assignment: Assignment, members: Mapping[str, Standing]) -> bool:
    """Whether a worker has seen a later generation, as after a restore from a backup."""
    return any(each.epoch == assignment.epoch and each.generation > assignment.generation for each in members.values())


def plan(assignment: Assignment, members: Mapping[str, Standing], gone: Set[str]) -> Assignment:
    """Return the next generation, or `assignment` itself if nothing can change yet.

    `members` hold unreleased Leases, and `gone` are certain to act no more. A worker in neither keeps its buckets.
    At generation 0, `members` must have been read after `assignment` was written: until all of them have
    acknowledged it, any may be acting on an earlier epoch's grant.
    """
    if assignment.generation == 0 and any(each.epoch != assignment.epoch for each in members.values()):
        return assignment
    generation = assignment.generation + 1
    takers = [name for name, each in members.items() if each.accepting]
    shares = dict.fromkeys(takers, Share())
    for name, share in assignment.shares.items():
        if name not in gone:
            shares[name] = Share(share.owned) if has_drained(assignment, share, members.get(name)) else share

    unaccounted = sum(len(share.owned) for name, share in shares.items() if name not in members)
    quotas = _quotas({name: len(shares[name].owned) for name in takers}, BUCKETS - unaccounted)
    free = sorted(set(range(BUCKETS)).difference(*(share.owned + share.draining for share in shares.values())))
    for name in sorted(shares.keys() & members.keys()):
        share, quota = shares[name], quotas.get(name, 0)
        if (room := quota - len(share.owned)) < 0:
            shares[name] = Share(share.owned[:quota], share.draining + share.owned[quota:], generation)
        else:
            shares[name] = Share(share.owned + tuple(free[:room]), share.draining, share.drained_by)
            del free[:room]

    shares = {name: share for name, share in shares.items() if share.owned or share.draining}
    if shares == assignment.shares:
        return assignment
    return Assignment(epoch=assignment.epoch, generation=generation, shares=shares)


def has_drained(assignment: Assignment, share: Share, standing: Standing | None) -> bool:
    return standing is not None and standing.epoch == assignment.epoch and standing.generation >= share.drained_by


def _quotas(owned: Mapping[str, int], total: int) -> dict[str, int]:
    """Equal parts. The odd buckets stay with those who have the most, so that the fewest move."""
    ranked = sorted(owned, key=lambda name: (-owned[name], name))
    return {name: total // len(ranked) + (rank < total % len(ranked)) for rank, name in enumerate(ranked)}
