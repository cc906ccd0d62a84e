"""ScanNet v2 (Dai et al. 2017)."""
