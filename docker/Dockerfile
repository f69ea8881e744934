# From the top of the repository: docker build -t varibatch -f docker/Dockerfile .

# Any image with micromamba on its PATH.
ARG BUILDER=docker.io/mambaorg/micromamba:2.3.3
# Any image with glibc 2.28 or later. It needs no shell.
ARG BASE=docker.io/library/debian:bookworm-slim

FROM ${BUILDER} AS build
USER root
WORKDIR /src
# The toolchain is a layer of its own, so that a change to the code does not fetch it again.
COPY environment.yml .
RUN micromamba create --yes --quiet --prefix /src/.env/build --file environment.yml
ENV PATH=/src/.env/build/bin:$PATH
COPY . .
RUN cmake --preset release -DVARIBATCH_TESTS=OFF \
 && cmake --build build --parallel "$(nproc)" --target varibatch-server varibatch \
 && cmake --install build --component programs --strip --prefix /programs \
 && python client/python/bundle/licences.py .env/build /programs \
 && mkdir /state

FROM ${BASE}
COPY --from=build /programs /usr/local
COPY --from=build --chown=10001:10001 /state /var/lib/varibatch
USER 10001:10001
ENV PATH=/usr/local/bin:/usr/bin:/bin \
    VARIBATCH_LISTEN=0.0.0.0:50051 \
    VARIBATCH_METRICS_LISTEN=0.0.0.0:9464 \
    VARIBATCH_STATE_DIR=/var/lib/varibatch \
    VARIBATCH_DEFAULT_TOKEN=/var/lib/varibatch/admin.token
VOLUME /var/lib/varibatch
EXPOSE 50051 9464
# The port opens once the start-up datasets have been read.
HEALTHCHECK --interval=5s --timeout=6s --start-period=10m CMD ["varibatch", "health"]
ENTRYPOINT ["varibatch-server"]
