method: dbscan_epn
preset: quick
data: demo_frames
model:
  passes: 10
  spacing: 0.04
  use_instances: true
  color_dropout: 0.2
  foreground:
    points: 512
    network:
      abstraction:
        centres: [128, 32]
        radii: [0.3, 0.8]
        neighbours: [8, 8]
        widths: [[8], [8]]
      propagation: [[8], [8]]
      head_width: 8
      dropout: 0.2
      position: height
      local_shape: true
    variance_threshold: 0.2
    upsampling_neighbours: 3
    balance_objects: true
    schedule:
      epochs: 1
      min_steps: 1200
      batch_size: 2
      learning_rate: 0.005
      weight_decay: 0.02
      decay: cosine
      gradient_limit: 5
  instances:
    dbscan_radius: 0.12
    dbscan_min_points: 4
    points: 512
    network:
      abstraction:
        centres: [128, 32]
        radii: [0.3, 0.8]
        neighbours: [8, 8]
        widths: [[8], [8]]
      propagation: [[8], [8]]
      head_width: 8
      dropout: 0.05
      position: height
      local_shape: true
    offset_from: point
    merge_radius: 0.3
    upsampling_neighbours: 3
    proposals: 64
    balance_objects: true
    schedule:
      epochs: 1
      min_steps: 1500
      batch_size: 2
      learning_rate: 0.005
      weight_decay: 0.02
      decay: cosine
      gradient_limit: 5
    more_radii: [0.18]
  epn:
    points: 64
    branches:
      abstraction:
        centres: [16]
        radii: [0.35]
        neighbours: [8]
        widths: [[8]]
      global_widths: [8]
      use_edges: true
      edges:
        scale: nearest
        neighbours: 24
        multipliers: [1.5]
      filters: [2, 2]
      dense_widths: [8, 8]
      view_filters: [4, 4, 4]
    head_widths: [8]
    dropout: 0.1
    size_anchors: 4
    heading_bins: 4
    huber_delta: 2.0
    loss_weights: [1.0, 1.0, 1.0, 1.0, 1.0]
    clusters: predicted
    min_overlap: 0.25
    clusters_per_step: 64
    classes_per_box: 3
    schedule:
      epochs: 1
      min_steps: 700
      batch_size: 5
      learning_rate: 0.004
      weight_decay: 0.02
      decay: cosine
      gradient_limit: 5
    boxes: fitted
    true_share: 0.4
    nms_iou: 0.25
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
