method: tr3d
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
    learning_rate: 0.01
    weight_decay: 0.05
    decay: cosine
    gradient_limit: 5
    drops: []
  points: null
  point_share: 1.0
  views: 1
  snap: null
  backbone:
    voxel_size: 0.04
    geometry: true
    stem_width: 8
    stem_blocks: 0
    stem_pool: false
    widths: [8, 8, 8]
    blocks: [1, 1, 1]
  neck:
    steps: 2
    generative: false
    heads: 1
    width: 8
  head:
    assignment:
      rule: cost
      sites: 24
    score: iou
    coding: faces
    l1_weight: 2.0
    softmax_weight: 0.5
    balance_objects: false
    candidates: 10000
    min_score: 0.03
    nms_iou: 0.2
    nms_on: volume
    vote_iou: 0.3
    score_power: 1.0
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
  epochs: 200
  precision: mixed
  validations: 0
  validation_scenes: 20
  init: null
  stages: null
  afresh: false
