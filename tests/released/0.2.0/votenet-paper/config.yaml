method: votenet
preset: paper
data: demo_frames
model:
  color_dropout: 0.0
  square: false
  averaging: 0.0
  schedule:
    epochs: 180
    min_steps: 0
    batch_size: 8
    learning_rate: 0.01
    weight_decay: 0.0
    decay: none
    gradient_limit: null
    drops: [0.4444444444444444, 0.6666666666666666, 0.8888888888888888]
  voting:
    points: 4000
    features: height
    abstraction:
      centres: [256, 128, 64, 32]
      radii: [0.2, 0.4, 0.8, 1.2]
      neighbours: [64, 32, 16, 16]
      widths: [[8], [8], [8], [8]]
    propagation: [[8], [8]]
    offsets: false
    widths: [8]
    foreground: false
  proposals:
    clusters: 32
    radius: 0.3
    votes: 16
    widths: [8]
    head_widths: [8]
    heading_bins: 12
    objectness: distance
    huber_delta: 1.0
    objectness_weight: 0.5
    class_weight: 0.1
    min_objectness: 0.05
    nms_iou: 0.25
    vote_iou: null
    classes_per_box: 1000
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
