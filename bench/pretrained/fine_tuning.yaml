# The defaults of a run that starts from this model. A preset's own schedule would wipe out what it knows.
plain:
  model.schedule.learning_rate: 2e-4
  model.schedule.min_steps: 1000
# With train.keep_classes, generated rooms hold the old classes in place, so a new one can learn faster.
rehearsing:
  model.schedule.learning_rate: 1e-3
  model.schedule.min_steps: 600
