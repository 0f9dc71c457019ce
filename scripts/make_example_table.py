"""Write the example table of normal boiling points. It needs the `chemicals` package."""

from jaxprop.datasets import example_path


def crc_property(column):
    """Measured `Tb` or `Tm`, in kelvin, of the CRC Handbook's organic compounds that have a known structure."""
    import pandas as pd
    from chemicals import identifiers, miscdata

    from jaxprop.chem.molecules import parse

    database = identifiers.get_pubchem_db()
    database.finish_loading()
    rows = []
    for number, entry in miscdata.CRC_organic_data.dropna(subset=column).iterrows():
        found = database.search_CAS(number)
        smiles = parse(found.smiles).smiles if found else None
        if smiles and "." not in smiles:
            rows.append((entry["Name"], smiles, round(entry[column], 2)))
    return pd.DataFrame(rows, columns=["name", "smiles", column]).drop_duplicates("smiles", ignore_index=True)


if __name__ == "__main__":
    table = crc_property("Tb").rename(columns={"Tb": "boiling_point_K"})
    table.sample(400, random_state=0).sort_values("name").to_csv(example_path(), index=False)
