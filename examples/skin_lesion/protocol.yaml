# Does a skin-lesion classifier trained on dermoscopy stay reliable on phone photographs?
#
# The top level is the paper's experiment. "ours" marks a value that the paper does not give.
# The profiles at the end say only what they change.

name: skin-lesion
default_profile: demo
data: data  # holds ham10000/, derm7pt/, pad_ufes_20/ and ddi/; RELIAUDIT_DATA overrides it

seeds: [17, 29, 41, 53, 71]  # each drives one split and one initialisation
classes: [BCC, MEL, NEV, BK]  # any other diagnosis is out of distribution

source:
  ham10000: {name: ham10000}
  derm7pt: {name: derm7pt}
targets:  # nothing is fitted or chosen on these
  pad_ufes_20: {name: pad_ufes_20}
  ddi: {name: ddi}  # the paper reads only its OOD and explanation results

# By lesion or case. Ours: the paper's one 10% part is halved for calibration and conformal sets.
partitions: {train: 0.6, validation: 0.1, calibration: 0.05, conformal: 0.05, threshold: 0.1, test: 0.1}
stratify: [sex]

classifier:
  name: skin_fusion
  backbone: tf_efficientnetv2_s.in1k  # ours: of the ImageNet weights, timm's port of Google's ImageNet-1k ones
  image_size: 224
  head:
    width: 256
    blocks: 2
    heads: 8
    dropout: 0.1
    grid: 4  # ours, as are the level and position embeddings and the norm before each block
  loss:
    group_weight: 0.1
    group_temperature: 0.1
    gamma: 2  # ours
    class_weight_power: 0.5  # ours
  augmentation:
    rotation: 20
    tone: 0.15  # ours
    degrade: 0.15  # ours
  # Ours, by default: the rates rise over the first 5% of steps (warmup) and then fall along a cosine, and
  # training is in bfloat16 where the hardware has it (mixed_precision).
  training:
    weight_decay: 1.0e-4
    domain_balance: 1
    epochs: 30  # ours, as are the four below
    patience: 7
    batch_size: 32
    backbone_rate: 1.0e-4
    head_rate: 3.0e-4

variants:
  full: {explain: [17]}
  no_transformer: {explain: false, classifier: {head: {transformer: false}}}
  no_metadata: {explain: false, classifier: {head: {fusion: none}}}
  mean_fusion: {explain: false, classifier: {head: {fusion: mean}}}
  cnn_only: {explain: false, classifier: {head: {transformer: false, fusion: none}}}
  aligned: {explain: false, seeds: [17], classifier: {loss: {alignment_weight: 0.1}}}  # the weight is ours

policy:
  alpha: 0.1
  calibrator: class_temperature
  conformal: {name: lac, by: class, min_cell: 20}  # ours: the least rows of one class in one domain
  # Ours: an empty set counts as all classes.
  signals: {confidence: 0.30, entropy: 0.20, mutual_information: 0.20, energy: 0.15, set_size: 0.15}
  # Ours: we take the paper's 35% and 80% as quantiles of the risk. Its Eq. 23 would be the gate min_risk, but
  # it gives no penalty for that.
  gate: {name: quantile, accept: 0.35, review: 0.80}
  triage: {MEL: urgent, BCC: priority, NEV: routine, BK: routine}  # ours

analysis:
  bands: {age: [40, 60]}
  bins: 15  # ours

explanations:
  # Ours: Grad-CAM++ looks at the deepest map, and both of these settings. The network normalises its own
  # input, so the baseline zero would be black, and would hide dark lesions.
  methods: [grad_cam_pp, {name: integrated_gradients, baseline: grey, steps: 32}]
  images: 16  # ours: they are drawn at random

profiles:
  paper: {}

  # The two open datasets on two cores. Its settings were chosen for speed, and on seed 17's validation rows.
  cpu:
    source: &open_source
      ham10000: {places_as_domains: true}
      derm7pt: null
    targets: &open_target
      pad_ufes_20: {allow_missing_images: true}  # any that are missing are counted beside the results
      ddi: null
    classifier:
      backbone: resnet18.a1_in1k
      image_size: [84, 112]  # the shape of HAM10000's images
      framing: crop  # so no training image has bars of padding, and the network is unreliable on any that do
      head: {width: 128, grid: 2}
      loss: {class_weight_power: 0}  # the batches even out the classes instead
      augmentation: {crop: 80, vertical_flip: true}
      training:
        epochs: 6
        batch_size: 48
        class_balance: 0.4
        domain_balance: 0.5
        backbone_rate: 2.0e-3
        head_rate: 1.0e-3
        warmup: 0.1
        averaging: 0.98
    # The ablations train only the head, on a frozen backbone, and are compared with the full model trained so.
    variants:
      no_transformer: &frozen
        seeds: [17, 29, 41]
        baseline: full_frozen
        explain: false
        classifier: &frozen_backbone
          frozen_levels: 3
          augmentation: {views: 1, crop: null}
          training: {epochs: 4, draws: 2880}
      no_metadata: *frozen
      mean_fusion: *frozen
      cnn_only: *frozen
      aligned: *frozen
      full_frozen: {seeds: [17, 29, 41], explain: false, classifier: *frozen_backbone}
    explanations:
      methods: [grad_cam_pp, {name: integrated_gradients, baseline: grey, steps: 8}]

  # The same two datasets, with the paper's head on a frozen DINOv2. Its settings were chosen on seed 17's training
  # and validation rows, by cross-validation and by Vienna against Queensland.
  dinov2: &dinov2
    source: *open_source
    targets: *open_target
    classifier:
      backbone: facebook/dinov2-small
      stages: [2, 3, 7]  # of 12 blocks: the later ones told lesions apart less well
      frozen_levels: 3
      framing: crop
      head: {width: 128, grid: 3, standardise: true}
      loss: {class_weight_power: 0}
      augmentation: {views: 2, vertical_flip: true}
      training:
        epochs: 10
        draws: 4096
        batch_size: 64
        class_balance: 0.4
        domain_balance: 0.5
        head_rate: 1.0e-3
        averaging: 0.98
        mixed_precision: false
    explanations:
      methods: [grad_cam_pp, {name: integrated_gradients, baseline: grey, steps: 8}]

  # What the paper leaves out. Both reuse the models that dinov2 trained.
  # Malignant against benign, at a threshold that is chosen on the source. The model has no score for SCC.
  screening: &decision
    <<: *dinov2
    name: skin-lesion screening
    variants: {no_transformer: null, no_metadata: null, mean_fusion: null, cnn_only: null, aligned: null}
    explanations: null
    probes: false
    policy:
      merge: {benign: [NEV, BK], malignant: [BCC, MEL, SCC]}  # the last is the positive class
      operate: sensitivity[class=malignant]>=0.95
      triage: null
    require: ["sensitivity[class=malignant]>=0.95"]

  # The one profile that fits on the phone's labels, so that its figures stay apart from the source-only ones.
  repair:
    <<: *decision
    name: skin-lesion repair, fitted on the target
    policy: {}
    require: []
    repair: {}

  # The whole experiment in miniature, with no download, on lesions that the package draws.
  demo:
    name: skin-lesion demo on synthetic data
    seeds: [17, 29]
    source:
      ham10000: {drawn: 1200}
      derm7pt: {drawn: 400}
    targets:
      pad_ufes_20: {drawn: 400}
      ddi: {drawn: 250}
    classifier:
      backbone: test_resnet  # timm's smallest ResNet
      pretrained: false
      image_size: [36, 48]
      head: {width: 32, heads: 4, grid: 2}
      training: {epochs: 4, backbone_rate: 3.0e-3, head_rate: 3.0e-3}
    variants:
      no_transformer: &one_seed {seeds: [17]}
      no_metadata: *one_seed
      mean_fusion: *one_seed
      cnn_only: *one_seed
    explanations:
      methods: [grad_cam_pp, {name: integrated_gradients, baseline: grey, steps: 8}]
    closing_note: >-
      These lesions are synthetic. For real data:
      reliaudit-skin-download --data data &&
      RELIAUDIT_DATA=data reliaudit run examples/skin_lesion/protocol.yaml --profile dinov2
