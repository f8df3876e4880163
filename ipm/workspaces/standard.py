"""Which modules code may fairly expect. Code that fails because one is missing is unmeasured, not wrong."""

import sys
import sysconfig
from pathlib import Path

# Both back ends stand for Python on Linux, whatever the host is, so importing one of these is the code's mistake.
_OTHER_SYSTEMS = frozenset(
    {"_msi", "_overlapped", "_scproxy", "_winapi", "_wmi", "msilib", "msvcrt", "nt", "winreg", "winsound"}
)
# A closed list: a package that the model made up is its own mistake.
WELL_KNOWN_PACKAGES = frozenset(
    [
        "Crypto",
        "PIL",
        "attrs",
        "bs4",
        "cryptography",
        "cv2",
        "dateutil",
        "django",
        "faker",
        "flask",
        "gmpy2",
        "httpx",
        "jinja2",
        "lxml",
        "matplotlib",
        "more_itertools",
        "mpmath",
        "networkx",
        "nltk",
        "numba",
        "numpy",
        "openpyxl",
        "ortools",
        "pandas",
        "polars",
        "psutil",
        "pulp",
        "pydantic",
        "pytz",
        "regex",
        "requests",
        "scipy",
        "seaborn",
        "shapely",
        "skimage",
        "sklearn",
        "sortedcontainers",
        "sqlalchemy",
        "statsmodels",
        "sympy",
        "tensorflow",
        "toolz",
        "torch",
        "tqdm",
        "typing_extensions",
        "yaml",
        "z3",
    ]
)


def is_standard_module(name: str) -> bool:
    """Whether Python on Linux has this module.

    Decided from names and files: importing a module that a candidate named could run something on the host.
    """
    top, *inner = parts = name.split(".")
    if top not in sys.stdlib_module_names or top in _OTHER_SYSTEMS:
        return False
    if len(name) > 100 or not all(part.isascii() and part.isidentifier() and part.islower() for part in inner):
        return False
    path = Path(sysconfig.get_path("stdlib"), *parts)
    return not inner or path.with_suffix(".py").is_file() or (path / "__init__.py").is_file()
