# The defaults of a run that starts from this model. A preset's own schedule would wipe out what it knows.
model.schedule.learning_rate: 2e-4
model.schedule.min_steps: 1000
