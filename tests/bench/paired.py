"""The design and the statistics of the benchmark's paired comparisons.

A *block* has one process of each variant. In a *pass*, each of them takes one short turn, so that the machine's drift
hits all alike. Two variants are compared by the logarithm of their ratio in each pass, and a block's passes are
averaged into one number. The interval comes from those numbers alone: a process keeps its own speed for life, so its
turns are not independent, but blocks share no process.
"""

import collections
import itertools
import math
import statistics
from typing import NamedTuple

# Left out at each end: enough for turns that another program or Python's garbage collector has interrupted.
TRIMMED_SHARE = 0.1
# How often the weights are renewed, starting from the median.
CENTRE_ROUNDS = 30


class Estimate(NamedTuple):
    """A value and its 95% confidence interval."""

    value: float
    low: float
    high: float


def balanced_orders(items, generator):
    """Endless random orders, each followed by its reverse, so that of any two items each is first equally often."""
    while True:
        order = generator.sample(items, len(items))
        yield order
        yield order[::-1]


def trim(values):
    cut = int(len(values) * TRIMMED_SHARE)
    return sorted(values)[cut : len(values) - cut]


def student_t(freedom):
    """The 97.5% quantile of Student's distribution; the formula is within 0.5% of it."""
    return {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776}.get(freedom, 1.96 + 2.4 / freedom + 3 / freedom**2)


def trimmed_mean(values):
    """Of independent values, with the interval of Tukey and McLaughlin. One value has an unbounded interval."""
    kept = trim(values)
    mean = statistics.fmean(kept)
    if len(kept) < 2:
        return Estimate(mean, -math.inf, math.inf)
    winsorised = [min(max(value, kept[0]), kept[-1]) for value in values]
    variance = statistics.variance(winsorised) * (len(values) - 1) / (len(kept) * (len(kept) - 1))
    margin = student_t(len(kept) - 1) * math.sqrt(variance)
    return Estimate(mean, mean - margin, mean + margin)


def centre(values):
    """Of many independent values whose noise is symmetric, but mostly small and sometimes large.

    It is Cauchy's M-estimate, in which a value counts the less the further off it lies, with the sandwich interval. On
    a host whose neighbours come and go within a step, that is half as wide as the interval of the trimmed mean.
    """
    middle = statistics.median(values)
    scale = statistics.median(abs(value - middle) for value in values) / 2 or math.ulp(1)
    for _ in range(CENTRE_ROUNDS):
        weights = [1 / (1 + ((value - middle) / scale) ** 2) for value in values]
        middle = statistics.fmean(values, weights)
    pull = math.hypot(*(weight * (value - middle) for value, weight in zip(values, weights, strict=True)))
    slope = sum(weight * (2 * weight - 1) for weight in weights)
    margin = student_t(len(values)) * pull / slope
    return Estimate(middle, middle - margin, middle + margin)


def effects(pairs, names):
    """What each name adds to a time, as a share of it.

    A pair has the names that were on for its first time and off for its second, and then the two times. The other
    names were the other way round. Each effect is estimated with the others taken out, since on a quiet host they
    split the pairs into clusters, of which the centre would find only one.
    """
    ratios = [math.log(first / second) for _, (first, second) in pairs]
    signs = {name: [1 if name in on_first else -1 for on_first, _ in pairs] for name in names}
    found = dict.fromkeys(names, Estimate(0, 0, 0))
    for estimate in (trimmed_mean, trimmed_mean, centre):
        for name in names:
            rest = ratios
            for other in set(names) - {name}:
                rest = [ratio - sign * found[other].value for ratio, sign in zip(rest, signs[other], strict=True)]
            found[name] = estimate([ratio * sign for ratio, sign in zip(rest, signs[name], strict=True)])
    return {name: Estimate(*map(math.expm1, found[name])) for name in names}


def log_ratios(above, below):
    """For each block, the mean logarithm of the product of the series `above` over the product of those `below`.

    A series maps (block, pass) to a figure. Only passes that all the series have are used.
    """
    blocks = collections.defaultdict(list)
    for key in above[0]:
        if all(key in series for series in itertools.chain(above, below)):
            over, under = (math.prod(series[key] for series in side) for side in (above, below))
            blocks[key[0]].append(math.log(over / under))
    return {block: statistics.fmean(trim(values)) for block, values in blocks.items()}


def ratio(above, below=()):
    """The estimate of that ratio, or None if the series have no pass in common."""
    blocks = list(log_ratios(above, below).values())
    return Estimate(*map(math.exp, trimmed_mean(blocks))) if blocks else None


def share_of_added(own, peer, plain):
    """What `own` adds to `plain` over what `peer` adds, by the delta method; None unless the peer clearly adds."""
    ours, theirs = log_ratios([own], [plain]), log_ratios([peer], [plain])
    added = [(math.expm1(ours[block]), math.expm1(theirs[block])) for block in ours if block in theirs]
    if not added or (peers := trimmed_mean([other for _, other in added])).low <= 0:
        return None
    share = trimmed_mean([one for one, _ in added]).value / peers.value
    residual = trimmed_mean([one - share * other for one, other in added])
    margin = (residual.high - residual.value) / peers.value
    return Estimate(share, share - margin, share + margin)
