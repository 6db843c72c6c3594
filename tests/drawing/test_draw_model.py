import pytest
from PIL import Image

from dpm.drawing.model import save_model_picture
from dpm.errors import DpmError
from dpm.model.loading import load_one
from dpm.model.star import Model


def test_a_models_picture_replaces_only_its_like(tmp_path):
    model, path = load_one("bottle", Model), tmp_path / "a.png"
    Image.new("RGB", (4, 4)).save(path)
    with pytest.raises(DpmError, match="--force"):
        save_model_picture(model, path)
    save_model_picture(model, path, force=True)
    save_model_picture(model, path)
    with Image.open(path) as picture:
        assert min(picture.size) > 100
