"""Human labels: the sheet that a person fills in, its reader, and the corrected score."""
