"""Where the headers are, and how ctypesgen is run over them."""

import sys
import sysconfig
from pathlib import Path

NVIDIA = Path(sysconfig.get_path("purelib"), "nvidia")
CUDA, CUDNN = NVIDIA / "cu13/include", NVIDIA / "cudnn/include"


def ctypesgen(library: str, output: Path, *headers: Path) -> list[str]:
    main = "from ctypesgen.main import main; main()"
    options = [f"-I{CUDA}", f"-I{CUDNN}", "-l", library, "-o", str(output)]
    return [sys.executable, "-c", main, *options, *map(str, headers)]
