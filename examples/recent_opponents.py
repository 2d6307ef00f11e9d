"""Your own opponent rule: each snapshot is met twice as often as the one before it.

sparring train tic-tac-toe self_play.opponents=examples/recent_opponents.py:Recent
"""

import numpy as np

from sparring.platform.selfplay.pickers import Picker
from sparring.platform.selfplay.pool import Pool


class Recent(Picker):
    def weights(self, pool: Pool, side: int) -> np.ndarray:
        """The pool's oldest snapshot comes first."""
        return 0.5 ** np.arange(len(pool))[::-1]
