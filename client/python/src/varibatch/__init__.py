"""Client of Varibatch, a service that streams diversified mini-batches."""

from varibatch._client import Client
from varibatch._curriculum.curriculum import Curriculum
from varibatch._curriculum.estimates import Estimates
from varibatch._errors import (
    AccessError,
    Error,
    InvalidArgumentError,
    LimitError,
    NotFoundError,
    PlanChangedError,
    PreconditionError,
    UnavailableError,
)
from varibatch._feedback.feedback import Feedback
from varibatch._results import (
    AttributeInfo,
    ClassShare,
    DatasetInfo,
    Inspection,
    MeanEmbedding,
    PairCorrelationBin,
    Plan,
    SourcePlan,
    TestResult,
)
from varibatch._selection import Selection
from varibatch._serve import serve
from varibatch._spec import KernelOptions, SamplerOptions
from varibatch._streams.stream import Batch, BatchStream

__version__ = "0.2.0"

__all__ = [
    "AccessError",
    "AttributeInfo",
    "Batch",
    "BatchStream",
    "ClassShare",
    "Client",
    "Curriculum",
    "DatasetInfo",
    "Error",
    "Estimates",
    "Feedback",
    "Inspection",
    "InvalidArgumentError",
    "KernelOptions",
    "LimitError",
    "MeanEmbedding",
    "NotFoundError",
    "PairCorrelationBin",
    "Plan",
    "PlanChangedError",
    "PreconditionError",
    "SamplerOptions",
    "Selection",
    "SourcePlan",
    "TestResult",
    "UnavailableError",
    "serve",
]
