method: dbscan_epn
preset: paper
data: demo_frames
model:
  passes: 10
  spacing: null
  use_instances: false
  color_dropout: 0.0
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
      dropout: 0.5
      position: xyz
      local_shape: false
    variance_threshold: 0.2
    upsampling_neighbours: 3
    balance_objects: false
    schedule:
      epochs: 100
      min_steps: 0
      batch_size: 16
      learning_rate: 0.01
      weight_decay: 0.0
      decay: none
      gradient_limit: null
  instances:
    dbscan_radius: 0.1
    dbscan_min_points: 5
    points: 512
    network:
      abstraction:
        centres: [128, 32]
        radii: [0.3, 0.8]
        neighbours: [8, 8]
        widths: [[8], [8]]
      propagation: [[8], [8]]
      head_width: 8
      dropout: 0.5
      position: xyz
      local_shape: false
    offset_from: cluster
    merge_radius: 0.95
    upsampling_neighbours: 3
    proposals: 15
    balance_objects: false
    schedule:
      epochs: 100
      min_steps: 0
      batch_size: 16
      learning_rate: 0.001
      weight_decay: 0.0
      decay: none
      gradient_limit: null
    more_radii: []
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
        scale: flattest
        neighbours: 10
        multipliers: [10.0]
      filters: [2, 2]
      dense_widths: [8, 8]
      view_filters: []
    head_widths: [8]
    dropout: 0.5
    size_anchors: 4
    heading_bins: 4
    huber_delta: 2.0
    loss_weights: [1.0, 1.0, 1.0, 1.0, 1.0]
    clusters: 'true'
    min_overlap: 0.25
    clusters_per_step: 16
    classes_per_box: 1
    schedule:
      epochs: 100
      min_steps: 0
      batch_size: 4
      learning_rate: 0.001
      weight_decay: 0.0
      decay: none
      gradient_limit: null
    boxes: binned
    true_share: 0.0
    nms_iou: null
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
