method: tangent_frcnn
preset: quick
data: demo_frames
model:
  signals:
    depth: true
    height: true
    normal: true
    color: true
  color_dropout: 0.2
  oriented: true
  rpn:
    encoder:
      voxel_size: 0.07
      widths: [[8], [8], [8, 8], [8]]
      frames: upright
      depth_limit: 0.14
      geometry_at_every_scale: true
      batch_norm: true
      residual: true
      decoder: [8]
    anchors:
      shapes: standard
      count: 1
      reference: centre
    matching:
      rule: inside
      positive_iou: 0.5
      negative_iou: 0.1
      margin: 0.05
      samples: 2048
    objectness: iou
    smooth_l1_beta: 0.05
    balance_objects: true
    min_objectness: 0.1
    candidates: 2000
    nms_iou: 0.2
    vote_iou: 0.4
    proposals: 64
    schedule:
      epochs: 1
      min_steps: 1500
      batch_size: 1
      learning_rate: 0.004
      weight_decay: 0.02
      decay: cosine
      gradient_limit: 5
  classifier:
    encoder:
      voxel_size: 0.08
      widths: [[8], [8], [8]]
      frames: upright
      depth_limit: 0.14
      geometry_at_every_scale: true
      batch_norm: true
      residual: true
      decoder: []
    grid_side: 3
    context: 0.15
    hidden_width: 8
    pooled: true
    min_iou: 0.25
    background: true
    training_nms_iou: 0.2
    training_proposals: 24
    classes_per_box: 3
    schedule:
      epochs: 1
      min_steps: 900
      batch_size: 1
      learning_rate: 0.004
      weight_decay: 0.02
      decay: cosine
      gradient_limit: 5
    convolutions: tangent
    regions: proposals
    refine: true
    nms_iou: 0.25
    mask_width: 8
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
