"""What the workloads with shell scripts have in common.

keys.py      the keys of a scenario that name scripts, programs and files
root.py      what goes into the guest for them
result.py    how a script ended, and what it printed
seeds.py     how many boots it takes to make a modelled figure free of luck
"""
