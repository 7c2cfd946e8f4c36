"""A benchmark's figures, as the docs hold them."""

import numpy as np


def show(frame, digits=2):
    print(f"\n| {frame.index.name} | {' | '.join(frame.columns)} |\n|{' --- |' * (frame.shape[1] + 1)}")
    for name, row in frame.iterrows():
        print(f"| {name} | {' | '.join('' if np.isnan(value) else f'{value:.{digits}f}' for value in row)} |")
