from omicmr._core.classical import *
from omicmr._core.genotypes import *
from omicmr._core.grid import *
from omicmr._core.instruments import *
from omicmr._core.joint import *
from omicmr._core.ld import *
from omicmr._core.link import *
from omicmr._core.mapped_files import *
from omicmr._core.penalised import *
from omicmr._core.robust import *
from omicmr._core.runtime import *
from omicmr._core.runtime import __version__ as __version__
from omicmr._core.scan import *
from omicmr._core.signals import *
from omicmr._core.sparse import *
from omicmr._core.subsets import *
from omicmr._core.susie import *
from omicmr._core.text import *
