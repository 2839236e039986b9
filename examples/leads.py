"""Call the best leads day by day, and learn from each day's calls. Needs pandas.

The people are made up. Each day starts from the log on disk, as a real job would.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from pufast import Review
from pufast.datasets import make_pu_table

DAYS, CALLS, RANDOM_CALLS = 5, 100, 40  # the last two are for one day


def simulate() -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """People, the customers among them, and what a call to each would find.

    No one has sold in the city yet, so the labels alone give a poor ranking. One call
    in twenty gets no answer.
    """
    people, customer, buys = make_pu_table(6000, label_frequency=0.3, random_state=0)
    customer[people["region"] == "city"] = 0
    is_reached = np.random.default_rng(1).random(len(buys)) > 0.05
    return people, customer, np.where(is_reached, buys, np.nan)


def one_day(
    people: pd.DataFrame, customer: np.ndarray, outcome: np.ndarray, path: Path
) -> Review:
    review = Review(people, customer, log=pd.read_csv(path) if path.exists() else None)
    rows = review.sample(RANDOM_CALLS)  # these measure how many buyers are left
    review.record(rows, outcome[rows])
    rows = review.next(CALLS)  # and these find them
    review.record(rows, outcome[rows])
    pd.DataFrame(review.log()).to_csv(path, index=False)
    return review


def main() -> None:
    people, customer, outcome = simulate()
    with tempfile.TemporaryDirectory() as folder:
        for day in range(1, DAYS + 1):
            review = one_day(people, customer, outcome, Path(folder, "log.csv"))
            count = pd.DataFrame(review.count()).iloc[0]
            left = "{hidden:,.0f} left ({low:,.0f} to {high:,.0f})".format_map(count)
            print(f"Day {day}: {count['found']} buyers found, and about {left}")
    print(f"\n{review.summary()}\n\n{review.count(by='region')}")


if __name__ == "__main__":
    main()
