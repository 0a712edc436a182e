"""The run record, and the files that hold it: reports, baselines, labels and history."""
