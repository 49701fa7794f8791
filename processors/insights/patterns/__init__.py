"""What each agent is good and bad at.

Runs are counted into `slices`, by the `keys` of each run and apart for each of its `versions`: the newest by
`batches`, and a long stretch of the run log by `counting`.
`falls` keeps the counts true under an alert. `finding` turns them into patterns, and `library` keeps the
topic up to date. `correlations` does the same for measures that go with success.
"""
