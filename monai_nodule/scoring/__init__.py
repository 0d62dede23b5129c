"""From marks to a result: the Scorer, its models, calibration and safeguards."""
