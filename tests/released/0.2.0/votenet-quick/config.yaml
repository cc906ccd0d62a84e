method: votenet
preset: quick
data: demo_frames
model:
  color_dropout: 0.2
  square: true
  averaging: 0.1
  schedule:
    epochs: 1
    min_steps: 1500
    batch_size: 2
    learning_rate: 0.005
    weight_decay: 0.02
    decay: cosine
    gradient_limit: 50
    drops: []
  voting:
    points: 4000
    features: height and colour
    abstraction:
      centres: [1024, 256, 64]
      radii: [0.3, 0.6, 1.2]
      neighbours: [24, 12, 16]
      widths: [[8], [8], [8]]
    propagation: [[8], [8]]
    offsets: true
    widths: [8]
    foreground: true
  proposals:
    clusters: 32
    radius: 0.3
    votes: 16
    widths: [8]
    head_widths: [8]
    heading_bins: 12
    objectness: iou
    huber_delta: 0.05
    objectness_weight: 2
    class_weight: 0.5
    min_objectness: 0.05
    nms_iou: 0.25
    vote_iou: 0.4
    classes_per_box: 3
dataset:
  rooms: 1
seed: 0
augment:
  enabled: true
  mirror: true
  quarter_turns: false
  yaw_degrees: 30
  scale: 0.1
  shift: 0.5
  brightness: 0.1
train:
  epochs: 150
  precision: mixed
  validations: 0
  validation_scenes: 20
  init: null
  stages: null
  afresh: false
