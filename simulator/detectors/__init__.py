"""Detectors: each user's report, features of those that arrive, a classifier, and a memory."""

from functools import partial

from simulator.core.protocols import Catalog
from simulator.detectors import classifiers, features, informed, neural, reports, rules, statistics
from simulator.detectors.atsc import ATSCPilot
from simulator.detectors.catalog import (
    DMMDNN,
    IGDNN,
    IGFCM,
    MMEDNN,
    SINGLE_STAGE,
    CovarianceCNN,
    CyclicAdaBoost,
    CyclicSVM,
    EnergySVM,
    IGAdaBoost,
    MMEKMeans,
    Spectrum,
    Subband,
)
from simulator.detectors.classical import (
    AGM,
    CAV,
    DMM,
    EME,
    LMPIT,
    MED,
    MEED,
    MME,
    AndersonDarling,
    BandEnergy,
    Classical,
    CrestFactor,
    Energy,
    Gini,
    Hadamard,
    MatchedFilter,
    MaxEigenvalue,
    PietraRicci,
    Volume,
)
from simulator.detectors.composition import Detector
from simulator.detectors.deep import CNNLSTM, ComplexCNN, DetectNet, FusionNet
from simulator.detectors.denoising import IGEMD
from simulator.detectors.fresh import FRESH
from simulator.detectors.fused import Fused, Informed, Vote
from simulator.detectors.guards import StrongSignalGuard
from simulator.detectors.memory import Memory
from simulator.detectors.own import Custom, Learned
from simulator.detectors.prefix import CyclicPrefix
from simulator.detectors.pulses import Pulses
from simulator.detectors.reputation import Reputation
from simulator.detectors.tracked import Tracked
from simulator.detectors.trained import Model
from simulator.detectors.voting import VoteRule

CATALOG: Catalog = {
    **SINGLE_STAGE,
    "vote": Vote,
    "vote-or": partial(Vote, "or"),
    "vote-and": partial(Vote, "and"),
    "fused": partial(Fused, bits=3),
    **{name: partial(Informed, name) for name in informed.CATALOG},
    "fusion-net": FusionNet,
    "complex-cnn": ComplexCNN,
    "detectnet": DetectNet,
    "ig-emd": IGEMD,
    "cnn-lstm": CNNLSTM,
    "tracked-energy": lambda: Tracked(Energy()),
    "reputation": Reputation,
}

__all__ = [
    "AGM",
    "CATALOG",
    "CAV",
    "CNNLSTM",
    "DMM",
    "DMMDNN",
    "EME",
    "FRESH",
    "IGDNN",
    "IGEMD",
    "IGFCM",
    "LMPIT",
    "MED",
    "MEED",
    "MME",
    "MMEDNN",
    "ATSCPilot",
    "AndersonDarling",
    "BandEnergy",
    "Classical",
    "ComplexCNN",
    "CovarianceCNN",
    "CrestFactor",
    "Custom",
    "CyclicAdaBoost",
    "CyclicPrefix",
    "CyclicSVM",
    "DetectNet",
    "Detector",
    "Energy",
    "EnergySVM",
    "Fused",
    "FusionNet",
    "Gini",
    "Hadamard",
    "IGAdaBoost",
    "Informed",
    "Learned",
    "MMEKMeans",
    "MatchedFilter",
    "MaxEigenvalue",
    "Memory",
    "Model",
    "PietraRicci",
    "Pulses",
    "Reputation",
    "Spectrum",
    "StrongSignalGuard",
    "Subband",
    "Tracked",
    "Volume",
    "Vote",
    "VoteRule",
    "classifiers",
    "features",
    "informed",
    "neural",
    "reports",
    "rules",
    "statistics",
]
