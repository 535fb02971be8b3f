import numpy as np
from numpy.typing import NDArray

def band_energies(
    *,
    pcm: NDArray[np.int16],
    coefficients: NDArray[np.int32],
    frame_samples: int,
    sections: NDArray[np.int32],
    energies: NDArray[np.int32],
) -> None: ...
def follow_level(
    *, loudest: NDArray[np.int32], release: int, lowest: int, level: NDArray[np.int32], levels: NDArray[np.int32]
) -> None: ...
def follow_movement(
    *, codes: NDArray[np.int16], shift: int, movement: NDArray[np.int32], roughness: NDArray[np.int64]
) -> None: ...
