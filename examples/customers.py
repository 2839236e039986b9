"""Find the prospects who look most like your customers. Needs pandas.

The table has one row a person. Its label column marks the known customers with 1, yes
or true, and everyone else with 0, no, false or nothing. With no file, it is made up.
"""

import argparse
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pufast import PUSmoothClassifier, count_hidden, gains
from pufast.datasets import make_pu_table

YES, NO = ["1", "1.0", "yes", "true"], ["0", "0.0", "no", "false", ""]


def simulate(n: int = 10_000) -> tuple[pd.DataFrame, np.ndarray]:
    """People of whom some would buy; 30% of those already have."""
    return make_pu_table(n, label_frequency=0.3, random_state=0)[:2]


def read(options: argparse.Namespace) -> tuple[pd.DataFrame, np.ndarray]:
    table = pd.read_csv(
        options.csv,
        sep=options.sep,
        decimal=options.decimal,
        encoding=options.encoding,
        skipinitialspace=True,
        low_memory=False,
    )
    table = table.rename(columns=str.strip).dropna(how="all").dropna(how="all", axis=1)
    for name in options.label, *options.drop:
        if name not in table:
            raise ValueError(
                f"no column {name!r} among {list(table)}. The first line must name "
                "the columns; check --label, --drop and --sep"
            )
    label = table[options.label].astype("string").fillna("").str.strip().str.lower()
    if len(odd := label[~label.isin(YES + NO)]):
        raise ValueError(f"{options.label!r} holds {odd.iloc[0]!r}; use 1 or 0")
    people = table.drop(columns=[options.label, *options.drop])
    return people, label.isin(YES).to_numpy(int)


def report(people: pd.DataFrame, customer: np.ndarray) -> None:
    model = PUSmoothClassifier().fit(people, customer)
    ranking = gains(model, people, customer)
    prospects = people.iloc[ranking["row"]].assign(would_buy=ranking["probability"])

    print(model.summary())
    print("\nWould-be buyers among the others are the hidden positives:\n")
    print(count_hidden(model, people, customer), end="\n\n")
    needed = ranking["recall"].searchsorted(0.8) + 1
    print(f"To reach 80% of them, contact the first {needed:,}. The best ten:")
    print(prospects.head(10).round({"would_buy": 3}).to_string())
    print("\nWhy the first three rank so high:\n")
    print(model.explain(people.iloc[ranking["row"][:3]]))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("csv", nargs="?", help="a table with a header line")
    add("--label", default="customer", help="the label column (default: customer)")
    add("--drop", nargs="+", default=[], metavar="COLUMN", help="columns to ignore")
    add("--sep", default=",", help="between fields (default: a comma)")
    add("--decimal", default=".", help="the decimal mark (default: a point)")
    add("--encoding", default="utf-8", help="of the file (default: utf-8)")
    options = parser.parse_args(argv)
    try:
        report(*(read(options) if options.csv else simulate()))
    except UnicodeError as error:
        raise SystemExit(f"{options.csv}: {error}. Set --encoding.") from None
    except (OSError, LookupError, ValueError) as error:
        raise SystemExit(f"{options.csv}: {error}") from None


if __name__ == "__main__":
    main()
