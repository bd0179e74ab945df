from . import selection as selection
from .adapting.adapt import adapt as adapt
from .adapting.completeness import completeness as completeness
from .api import evaluate as evaluate
from .api import plot as plot
from .api import study as study
from .candidate import Candidate as Candidate
from .catalog.birdies import read_birdies as read_birdies
from .catalog.pulsars import read_catalog as read_catalog
from .errors import CandsiftError as CandsiftError
from .errors import UnreadableError as UnreadableError
from .extraction.in_memory import extract as extract
from .extraction.to_file import extract_to_file as extract_to_file
from .labels.labelled import attach_labels as attach_labels
from .lists.sources import list_sources as list_sources
from .readers.files import read as read
from .scoring.model import load_model as load_model
from .sifting.ranking import rank as rank
from .training.conversion import model_from_estimator as model_from_estimator
from .training.fitting import train as train
from .training.recipe import Recipe as Recipe

__version__: str
