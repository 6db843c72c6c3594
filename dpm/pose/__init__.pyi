from .detector import PoseDetector as PoseDetector
from .evaluation.evaluate import evaluate as evaluate
from .inference import SpringFan as SpringFan
from .inference import SpringMixture as SpringMixture
from .inference import SpringTree as SpringTree
from .model import PoseModel as PoseModel
from .model import load_model as load_model
from .training.train import train as train
