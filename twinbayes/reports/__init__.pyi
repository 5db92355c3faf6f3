from .study import Study as Study
from .style import EXACT as EXACT
from .style import MUTED as MUTED
from .style import PALETTE as PALETTE
from .style import SAMPLED as SAMPLED
from .style import figure as figure
