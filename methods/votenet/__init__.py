"""VoteNet (Qi et al. 2019): points vote for the centres of their objects."""
