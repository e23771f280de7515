"""What the names of files and traits say, in the conventions of the large sources."""

import re
import unicodedata
from pathlib import PurePath
from typing import NamedTuple

_PACKED = {".gz", ".bgz", ".zst", ".bz2", ".xz"}
_FORMATS = {
    *(".tsv", ".txt", ".csv", ".ma", ".vcf", ".parquet", ".besd", ".tbl", ".h", ".regenie", ".stats"),
    *(".glm", ".linear", ".logistic", ".hybrid", ".firth", ".assoc", ".qassoc", ".sumstats", ".tar", ".tgz"),
}
# UKB-PPP: discovery_chr2_IL18R1:Q13478:OID20102:v1:Inflammation. Windows cannot keep the colons.
_OLINK = re.compile(
    r"(?:[a-zA-Z]+_chr\w{1,2}?_|(?:discovery|combined)_)?(?P<gene>[\w.-]+?)"
    r"(?:[:_\uf03a](?:[A-Z]\d[A-Z\d]{3}\d[A-Z\d-]*|NTproBNP))+[:_\uf03a](?P<assay>OID\d+)(?:[:_\uf03a].*)?"
)
# deCODE: 10000_28_CRYBB2_CRBB2, and in the later release Proteomics_SMP_PC0_10000_28_CRYBB2_CRBB2_10032022.
_SOMASCAN = re.compile(r"(?:Proteomics_(?:SMP_)?PC0_)?(?P<assay>\d{4,5}_\d{1,3})_(?P<gene>[A-Z][\w.-]*?)_.+")
_GENE_AND_ASSAY = re.compile(r"(?P<gene>.+)_(?P<assay>OID\d+)")


class Protein(NamedTuple):
    gene: str
    assay: str


def file_stem(name: str) -> str:
    """The name without the suffixes of formats, so that LDL.C.tsv.gz is LDL.C."""
    path = PurePath(name)
    path = path.with_suffix("") if path.suffix.lower() in _PACKED else path
    if path.suffix.lower() not in _FORMATS:
        return path.stem
    while path.suffix.lower() in _FORMATS:
        path = path.with_suffix("")
    return path.name


def tidy_name(name: str) -> str:
    """On one line, as a table's cell must be, and with accents composed, which macOS keeps apart."""
    return " ".join(unicodedata.normalize("NFC", name).splitlines())


def olink_protein(name: str) -> Protein | None:
    """The protein in the name of one of UKB-PPP's archives, folders or files."""
    match = _OLINK.fullmatch(name) if "OID" in name else None
    return Protein(match["gene"], match["assay"]) if match else None


def protein_in_name(trait: str) -> Protein | None:
    name = without_study(trait)
    match = _SOMASCAN.fullmatch(name) or _GENE_AND_ASSAY.fullmatch(name)
    return olink_protein(name) or (Protein(match["gene"], match["assay"]) if match else None)


def gene_in_name(trait: str) -> str | None:
    """The symbol of the gene that a protein's name holds beside its assay."""
    protein = protein_in_name(trait)
    return protein.gene if protein else None


def spellings_of(trait: str) -> list[str]:
    """The names by which a trait may be asked for or looked up, from the most to the least exact."""
    name, protein = without_study(tidy_name(trait)), protein_in_name(trait)
    names = [trait, name, name.partition(".")[0] if name.startswith("ENS") else name]
    return list(dict.fromkeys([*names, *((protein.assay, protein.gene) if protein else ())]))


def without_study(trait: str) -> str:
    """Traits of one name are told apart by their folder or study, as in Liver/SORT1."""
    return trait.rpartition("/")[2]
