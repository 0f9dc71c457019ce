import numpy as np
import pytest
from rdkit import Chem, DataStructs
from rdkit.Chem import Descriptors

import jaxprop as jp
from jaxprop import chem
from jaxprop.chem.fingerprints import morgan_generator
from jaxprop.chem.molecules import canonical, ions, parse
from jaxprop.recipes.auto.molecules import Molecules
from jaxprop.recipes.gp_wp import GROUP_ORDERS


def test_parsing_keeps_everything_and_explains_refusals():
    assert chem.canonical([" OCC ", "[CH3:1]CO", "[Na+].[Cl-]", "CS(=O)(=O)O"]) == [
        "CCO",
        "CCO",
        "[Cl-].[Na+]",
        "CS(=O)(=O)O",
    ]
    for cell, reason in (
        ("C1CC", "not a valid"),
        ("CC O", "not a valid"),
        ("CCé", "not a valid"),
        (np.nan, "empty"),
        ("C" * 501, "500 heavy"),
        ("C" * 10**6, "longer"),
    ):
        assert parse(cell).smiles is None and reason in parse(cell).problem
    assert ions("[Cl-].[Na+]") == ions("[Na+].[Cl-]") == ("[Na+]", "[Cl-]") and ions("CCO.O") is None


def test_each_distinct_molecule_is_computed_once():
    seen = []

    class Counting(chem.MorganCounts):
        def of(self, mol):
            seen.append(mol)
            return super().of(mol)

    table = Counting()(["CCO", "OCC", "C(O)C", "CCC"])
    Counting()(["CCC"])
    assert len(seen) == 2 and table.shape == (4, 2048) and table.iloc[0].equals(table.iloc[2])


def test_worker_processes_give_rdkits_values(boiling, monkeypatch):
    monkeypatch.setattr("jaxprop.chem.featuriser._PARALLEL_MILLISECONDS", 0)
    smiles = [f"{text}.O" for text in boiling["smiles"][:30]]
    np.testing.assert_allclose(
        chem.RDKitDescriptors()(smiles)["rdkit.MolWt"], [Descriptors.MolWt(Chem.MolFromSmiles(s)) for s in smiles]
    )
    assert chem.AtomPairCounts()(["CCCC"]).sum(axis=1).item() == 6
    assert chem.MordredDescriptors()(["C[NH3+]"])["mordred.nH"].item() == 6


def test_groups_have_names_and_orders_and_flag_what_they_do_not_cover():
    counts = chem.GroupCounts()(["CC(C)CO", "CC[Xe]", "O=c1cccc[nH]1"])
    assert chem.GroupCounts().orders == GROUP_ORDERS
    assert counts.iloc[0][counts.iloc[0] > 0].to_dict() == {
        "groups.CH3": 2,
        "groups.CH2": 1,
        "groups.CH": 1,
        "groups.OH": 1,
        "groups.(CH3)2CH": 1,
    }
    assert counts.iloc[1].isna().all() and not (counts == 0).all(axis=1).any()


def test_sparse_similarities_match_rdkit_for_new_substructures_too(boiling):
    old, new = chem.canonical(boiling["smiles"][:40]), chem.canonical(boiling["smiles"][200:206])
    training = Molecules.of(old)
    found = Molecules.of(new, training).against(np.array([0, 1, 2, 3, 4, 5, 0]), training, np.arange(40))["morgan"]
    prints = [morgan_generator(2).GetSparseCountFingerprint(Chem.MolFromSmiles(text)) for text in old + new + new[:1]]
    np.testing.assert_allclose(
        found, [[DataStructs.TanimotoSimilarity(a, b) for b in prints[:40]] for a in prints[40:]]
    )


@pytest.mark.parametrize("kind", ["scaffold", "cluster"])
def test_scaffold_and_cluster_splits_vary_and_spread_acyclic_molecules(boiling, kind):
    groups = chem.group_by(boiling["smiles"], kind)
    first, second = (jp.splits.KFold(seed=seed).make(len(groups), groups).test for seed in (0, 1))
    acyclic = ~boiling["smiles"].str.contains("1").to_numpy()
    assert len(set(groups)) < len(groups) and (first != second).any() and first[:, acyclic].any(axis=1).sum() >= 4


def test_grouping_molecules_and_salts():
    assert len(set(chem.group_by(["CC(N)O", "OC(C)N", "C[C@H](N)O"]))) == 1
    salts = ["CCn1cc[n+](C)c1.[Cl-]", "[Br-].CCn1cc[n+](C)c1", "CC[P+](C)(C)C.[Cl-]"]
    assert chem.group_by(salts, "family").tolist() == ["imidazolium", "imidazolium", "phosphonium"]
    assert chem.group_by(salts, "anion").tolist() == ["[Cl-]", "[Br-]", "[Cl-]"]
    assert len(set(chem.group_by(salts, "cation"))) == 2


@pytest.mark.parametrize(
    "forms",
    [
        ("CCCCn1cc[n+](C)c1.[Cl-]", "[Cl-].CCCC[n+]1ccn(C)c1", "CCCCN1C=CN(C)[CH+]1.[Cl-]"),
        ("N#C[N-]C#N", "N#CN=C=[N-]"),
        ("N#C[S-]", "[N-]=C=S"),
        ("c1nnn[n-]1", "c1nn[n-]n1"),
        ("CN(C)C(N(C)C)=[NH2+]", "C[N+](C)=C(N)N(C)C"),
    ],
)
def test_resonance_forms_are_one_molecule(forms):
    (usual,) = set(canonical(forms, merge_resonance=True))
    assert usual in canonical(forms)
    for kind in ("molecule", "scaffold", "cluster"):
        assert len(set(jp.chem.group_by(forms, kind))) == 1


def test_isomers_and_neutral_molecules_are_not_merged():
    smiles = ["CCn1cc[n+](C)c1", "Cc1n(C)cc[n+]1C", "c1ccccc1[N+](=O)[O-]", "C/C=C/C(=O)[O-]", "C/C=C\\C(=O)[O-]"]
    merged = canonical(smiles, merge_resonance=True)
    assert len(set(merged)) == 5 and merged[2:] == canonical(smiles[2:])
