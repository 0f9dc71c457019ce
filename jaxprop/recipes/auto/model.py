"""The default model's options, and the reading of its inputs."""

from typing import Any

import numpy as np
import pandas as pd

from jaxprop.errors import require
from jaxprop.io.tables import column
from jaxprop.models.base import Work
from jaxprop.models.data import Data, check_matrix
from jaxprop.models.host import HostModel
from jaxprop.numerics.parameters import as_names, replace, setting
from jaxprop.recipes.auto.fitted import FittedAuto
from jaxprop.recipes.auto.fitting import Fit


class Auto(HostModel):
    """The default model. `X` is a DataFrame, whose other columns are numeric inputs.

    Args:
        smiles: The columns of molecules, one for each component.
        temperature: The column of temperatures, in kelvin.
        pressure: The column of pressures.
        log: Whether to model the logarithm. By default it does if the target is positive and spans decades.
        robust: Whether to cap the pull of rows that disagree with the rest.
        calibrate: Whether to measure the held-out error and scale the intervals to it.
        exact_rows: Above this many observations it uses inducing points: by default 15,000 for molecules,
            and 6,000 for numeric inputs alone.
        merge_resonance: Whether an ion is the same molecule whichever resonance form it is written in.
    """

    smiles: tuple[str, ...] = setting((), converter=as_names)
    temperature: str | None = setting(None)
    pressure: str | None = setting(None)
    log: bool | None = setting(None)
    robust: bool = setting(True)
    calibrate: bool = setting(True)
    exact_rows: int | None = setting(None)
    numeric: tuple[str, ...] | None = setting(None, repr=False)
    merge_resonance: bool = setting(True, repr=False)

    @property
    def probabilistic(self) -> bool:
        return True

    @property
    def log_target(self) -> bool:
        return bool(self.log)

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        return Work(1e7, min(300.0 * rows**2, 7e8))

    def check_inputs(self, X: Any) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            require(not self.smiles or np.ndim(X) == 1, "With several columns and SMILES, X must be a DataFrame.")
            X = pd.DataFrame({self.smiles[0]: list(X)}) if self.smiles else pd.DataFrame(check_matrix(X))
            if self.numeric is not None and not self.smiles and X.shape[1] == len(self.numeric):
                X.columns = pd.Index(self.numeric)
        state = [name for name in (self.temperature, self.pressure) if name]
        named = [column(X, name).name for name in (*self.smiles, *state)]
        numeric = [str(name) for name in X.columns if name not in named] if self.numeric is None else self.numeric
        checked = {name: check_matrix(column(X, name))[:, 0] for name in (*numeric, *state)}
        require(
            not self.temperature or np.all(checked[self.temperature] > 0), "Temperatures must be in kelvin, above zero."
        )
        for name in self.smiles:
            from jaxprop.chem.molecules import canonical

            checked[name] = np.array(canonical(column(X, name), self.merge_resonance), object)
        return pd.DataFrame(checked, X.index)

    def parts(self, X: pd.DataFrame) -> tuple[list[list[str]], np.ndarray, Any, Any]:
        """Checked inputs as SMILES, numeric inputs, temperature and pressure."""
        state = [None if name is None else X[name].to_numpy() for name in (self.temperature, self.pressure)]
        return [X[name].tolist() for name in self.smiles], X[list(self.numeric or ())].to_numpy(float), *state  # type: ignore[return-value]

    def train(self, data: Data, seed: Any) -> FittedAuto:
        named = (*self.smiles, self.temperature, self.pressure)
        model = replace(self, numeric=tuple(name for name in data.X.columns if name not in named))
        return Fit(model, data, int(seed)).run()
