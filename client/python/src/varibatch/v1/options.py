# Written by ./dev stubs from sampler.proto. Do not edit.
"""The keywords that are plain fields of a specification."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict


class PlainOptions(TypedDict, total=False):
    method: str | None
    """One of "uniform", "poisson_disk", "kdpp", "kdpp_coreset", "dpp_map", "herding", "sbq",
    "stratified", "herded_epochs", "neighbors", "coverage". Default: "herded_epochs"."""
    seed: int | None
    """Selects one of the specification's random sequences."""
    marginal_draws: int | None
    """How many batches are simulated to estimate marginals that have no closed form. Default: 200
    epochs' worth, from 20,000 to 500,000. For unbiased weights it is at least 16 epochs' worth, and
    is doubled up to four times until 99.8% of the rows are drawn."""
    signals: str | None
    """The id of a snapshot of signals. With gradients r, herded_epochs herds on the kernel (x.x' +
    b)(r.r'), where b stands for a bias. With embeddings, neighbors groups by their cosine. Rows
    that have no signal fall back to the plan's kernel."""
    mix_by: str | None
    """For uniform, stratified, herded_epochs and neighbors, the attribute that gives each row's
    source. Every step then has each source's share of the batch, to within a row."""
    mix: Mapping[Any, float] | Sequence[tuple[float, Mapping[Any, float]]] | None
    """The share of each source, by its value of mix_by. Sources that are left out are not drawn,
    and the shares must then add up to 1. Default: their shares of the target."""
    mix_unit: str | None
    """The attribute of numbers that shares are counted in, such as each row's tokens. Default:
    rows."""
    single_source: bool | None
    """Each batch comes from one source of mix_by, and the sources have their shares of the steps.
    For neighbors: The same as SamplerSpec.single_source."""
    distinct: str | Sequence[str] | None
    """Attributes of which no two rows of a batch share a value."""
    distinct_across: str | Sequence[str] | None
    """The same for attributes that are compared with each other too, such as the ids of a pair's
    two texts: no value of any of them is in two rows of a batch."""
    length: str | None
    """The attribute that gives each row's length. A batch is then sorted, longest first, and
    stratified and herded_epochs give every step a like share of the long and the short rows."""
    micro_batches: int | None
    """The number of parts that each rank's rows are cut into, at most 4,096. They are equal unless
    max_tokens is set. Default: the fewest that always keep to max_tokens, or else none."""
    max_tokens: int | None
    """The most that a part may hold once padded: its rows times its greatest length. Parts are then
    cut for the least padding. Needs length."""
    align_parts: bool | None
    """With max_tokens, cut every rank's rows at the same places, for a trainer that gathers a value
    for each row from all ranks."""
    pack: bool | None
    """For rows that are joined without padding: share a step's rows among all ranks and parts so
    that each part has the same sum of lengths, which max_tokens then limits. Ranks get unequal
    numbers of rows, so the weights must reach the loss. Needs length."""
    attention_length: float | None
    """With pack, a row of length L costs L + L * L / attention_length. Default: L."""
    radius: float | None
    """For poisson_disk: The least distance between two rows of a batch: 1 - k(x, y) for cosine and
    rbf, and Euclidean for linear. Default: half the median distance between rows."""
    cells: int | None
    """For kdpp_coreset: The number of cells. Default: max(512, 4k), at most the number of rows."""
    pool: int | None
    """For dpp_map, herding, sbq: Each step chooses among pool * k random rows. Default: 8. For
    herded_epochs: How many batches exchange rows with each other, at most 128. Default: 32."""
    focus: bool | None
    """For herded_epochs: Draw rows by the size of their signals, in rounds of a quarter of an
    epoch. The batches then have weights that undo this, which must reach the loss. Without signals
    it changes no batch."""
    group_size: int | None
    """For neighbors: The rows of a group, at most 256. Where it does not divide the batch size, the
    groups come as near to it as they can. Default: 8."""
    hard_core: int | None
    """For neighbors: How many of a row's nearest are kept out of its group as likely false
    negatives, at most 256. The group's other rows keep that distance from each other too. Default:
    8."""
