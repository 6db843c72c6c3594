from .detector import PoseDetector as PoseDetector
from .evaluation.evaluate import evaluate as evaluate
from .model import PoseModel as PoseModel
from .npz import load_model as load_model
from .springs import SpringTree as SpringTree
from .training.train import train as train
