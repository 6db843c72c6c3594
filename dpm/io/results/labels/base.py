"""What the three label formats share."""

from collections.abc import Sequence
from pathlib import Path

from dpm.errors import DpmError
from dpm.io.results.labels.folder import Folder
from dpm.io.results.labels.ledger import real
from dpm.structures.detections import Detections


class LabelFormat:
    """Writes the labels of pictures. Its constructor raises if it could not do so safely."""

    place: Path
    """The folder for copied pictures."""

    def write(self, picture: Path, found: Detections) -> bool:
        """Label the picture, or return False if it has labels that someone wrote or corrected."""
        raise NotImplementedError

    def finish(self) -> None:
        """Write the files that describe the whole data set."""


class FilePerPicture(LabelFormat):
    """A format in which each picture has a label file of the same name."""

    suffix: str

    def __init__(
        self, folder: Folder, pictures: Sequence[Path], reserved: Sequence[str] = ()
    ) -> None:
        """`pictures` are those that are labelled where they lie."""
        self._folder = folder
        self._label_folders = {
            image.parent: each[0].source.parent for image, each in folder.existing.labels.items()
        }
        owners: dict[str, Path] = {}
        for picture in pictures:
            file = self._label_file(picture)
            rival = owners.setdefault(str(file).casefold(), picture)
            if rival != picture or file.name.lower() in reserved:
                raise DpmError(
                    f"{picture}: its labels would share {file.name} with "
                    f"{rival.name if rival != picture else 'the data set'}; "
                    "rename it, or write the labels to another folder"
                )

    def _label_file(self, picture: Path) -> Path:
        """Follow the picture's own label file, or else those of its neighbours."""
        known = real(picture)
        if annotations := self._folder.existing.labels.get(known):
            return annotations[0].source
        folder = self._label_folders.get(known.parent) or self._new_label_folder(picture.parent)
        return folder / f"{picture.stem}{self.suffix}"

    def _new_label_folder(self, pictures: Path) -> Path:
        return pictures
