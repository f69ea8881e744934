# A server and two trainers, on herded and on shuffled batches:
#   VARIBATCH_DATA=/folder/with/the/files docker compose -f docker/compose.yaml up --build
# The folder holds train-features.npy and train-labels.npy.
name: varibatch

x-data: &data
  type: bind
  source: ${VARIBATCH_DATA:?set VARIBATCH_DATA to the folder that holds the data}
  target: /data
  read_only: true

x-trainer: &trainer
  image: varibatch
  pull_policy: never
  entrypoint: [varibatch]
  environment:
    VARIBATCH_SERVER: server:50051
    # The server makes this token, and it crosses only the project's own network.
    VARIBATCH_TOKEN_FILE: /var/lib/varibatch/admin.token
    VARIBATCH_TRUSTED_NETWORK: "1"
  volumes:
    - *data
    - state:/var/lib/varibatch:ro
  healthcheck:
    disable: true
  depends_on:
    server:
      condition: service_healthy

services:
  server:
    image: varibatch
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      VARIBATCH_DATASET: /data/train-features.npy
      VARIBATCH_LABELS: /data/train-labels.npy
      VARIBATCH_NAME: train
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:9464:9464"]
    volumes:
      - *data
      - state:/var/lib/varibatch
    read_only: true
    restart: unless-stopped

  herded-trainer:
    <<: *trainer
    command: >-
      train sgd /data/train-features.npy --labels /data/train-labels.npy
      --dataset train --method herded_epochs

  uniform-trainer:
    <<: *trainer
    command: >-
      train sgd /data/train-features.npy --labels /data/train-labels.npy
      --dataset train --method uniform

volumes:
  state:
