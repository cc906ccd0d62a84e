method: tr3d
preset: quick
data: synthetic
model:
  color_dropout: 0.3
  square: true
  averaging: 0.1
  schedule:
    epochs: 1
    min_steps: 1500
    batch_size: 4
    learning_rate: 0.003
    weight_decay: 0.05
    decay: cosine
    gradient_limit: 5
    drops: []
  points: null
  point_share: 1.0
  views: 4
  snap: 0.03
  backbone:
    voxel_size: 0.04
    geometry: true
    stem_width: 32
    stem_blocks: 0
    stem_pool: false
    widths: [64, 96, 96]
    blocks: [1, 1, 1]
  neck:
    steps: 2
    generative: false
    heads: 1
    width: 96
  head:
    assignment:
      rule: cost
      sites: 24
    score: iou
    coding: faces
    l1_weight: 2.0
    softmax_weight: 0.5
    balance_objects: true
    candidates: 10000
    min_score: 0.01
    nms_iou: 0.2
    nms_on: volume
    vote_iou: 0.3
    score_power: 0.55
dataset:
  rooms: null
  repeats: 4
seed: 0
augment:
  enabled: true
  mirror: true
  quarter_turns: true
  yaw_degrees: 0.0
  scale: 0.12
  shift: 0.5
  brightness: 0.15
train:
  epochs: 200
  precision: mixed
  validations: 4
  validation_scenes: 20
  init: null
  stages: null
  afresh: false
