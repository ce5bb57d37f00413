from PyInstaller.utils.hooks import collect_data_files, collect_submodules

from cubindgen.commands.pyinstaller import bundled_files

hiddenimports = collect_submodules("cubind")
datas = collect_data_files("cubind", includes=["*/_shim.*", "*/include"])
binaries = sorted(set(bundled_files()))
