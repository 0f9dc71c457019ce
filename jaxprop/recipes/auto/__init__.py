"""The default model: one GP for molecules, mixtures, numeric inputs and states.

A *system* is a distinct set of molecules and numeric inputs. Its property is a short expansion in
temperature and pressure, whose coefficients are GPs over systems.
"""
