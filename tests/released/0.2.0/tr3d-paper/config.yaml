method: tr3d
preset: paper
data: demo_frames
model:
  color_dropout: 0.0
  square: false
  averaging: 0.0
  schedule:
    epochs: 180
    min_steps: 0
    batch_size: 16
    learning_rate: 0.02
    weight_decay: 0.0001
    decay: none
    gradient_limit: 10
    drops: [0.6666666666666666, 0.9166666666666666]
  points: 100000
  point_share: 1.0
  views: 1
  snap: null
  backbone:
    voxel_size: 0.01
    geometry: false
    stem_width: 4
    stem_blocks: 0
    stem_pool: true
    widths: [4, 4, 4, 4]
    blocks: [1, 1, 1, 1]
  neck:
    steps: 2
    generative: true
    heads: 2
    width: 8
  head:
    assignment:
      rule: nearest
      sites: 6
    score: binary
    coding: centre
    l1_weight: 0.0
    softmax_weight: 0.0
    balance_objects: false
    candidates: 40
    min_score: 0.01
    nms_iou: 0.5
    nms_on: footprint
    vote_iou: null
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
  epochs: 100
  precision: mixed
  validations: 0
  validation_scenes: 20
  init: null
  stages: null
  afresh: false
