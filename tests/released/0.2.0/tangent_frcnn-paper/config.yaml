method: tangent_frcnn
preset: paper
data: demo_frames
model:
  signals:
    depth: true
    height: true
    normal: true
    color: true
  color_dropout: 0.0
  oriented: false
  rpn:
    encoder:
      voxel_size: 0.05
      widths: [[8], [8], [8, 8]]
      frames: eigenvectors
      depth_limit: 0.1
      geometry_at_every_scale: false
      batch_norm: false
      residual: false
      decoder: []
    anchors:
      shapes: standard
      count: 5
      reference: centre
    matching:
      rule: iou
      positive_iou: 0.5
      negative_iou: 0.1
      margin: 0.05
      samples: 256
    objectness: binary
    smooth_l1_beta: 1.0
    balance_objects: false
    min_objectness: 0.5
    candidates: 2000
    nms_iou: 0.05
    vote_iou: null
    proposals: 300
    schedule:
      epochs: 100
      min_steps: 0
      batch_size: 1
      learning_rate: 0.01
      weight_decay: 0.0
      decay: none
      gradient_limit: null
  classifier:
    encoder:
      voxel_size: 0.1
      widths: [[4], [4], [4]]
      frames: eigenvectors
      depth_limit: 0.1
      geometry_at_every_scale: false
      batch_norm: false
      residual: false
      decoder: []
    grid_side: 5
    context: 0.0
    hidden_width: 8
    pooled: false
    min_iou: 0.1
    background: false
    training_nms_iou: 0.05
    training_proposals: 66
    classes_per_box: 1
    schedule:
      epochs: 50
      min_steps: 0
      batch_size: 1
      learning_rate: 0.01
      weight_decay: 0.0
      decay: none
      gradient_limit: null
    convolutions: tangent
    regions: proposals
    refine: false
    nms_iou: 0.25
    mask_width: 0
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
