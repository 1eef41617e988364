# From the top of the checkout: docker build -t taskloop -f docker/Dockerfile .
ARG BASE=debian:bookworm-slim

FROM $BASE AS build
WORKDIR /src
# The tools get a layer of their own, which a change to the code leaves cached.
COPY scripts/lib/packages.sh scripts/lib/
RUN bash -ec 'source scripts/lib/packages.sh; install_packages "${BUILD_PACKAGES[@]}" dpkg-dev file'
COPY . .
RUN scripts/package \
 && dpkg-deb --extract build/taskloop_*.deb /package \
 && dpkg-deb --field build/taskloop_*.deb Depends >/package/depends

FROM $BASE
COPY --from=build /package/depends /usr/share/taskloop/depends
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get satisfy --yes --no-install-recommends \
      "$(cat /usr/share/taskloop/depends)" \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 7717 --user-group --create-home taskloop \
 && install -d -o taskloop -g taskloop -m 0700 /var/lib/taskloop
COPY --from=build /package/usr/bin/ /usr/bin/

# `docker stop` waits 10 s: 3 s for tasks to finish, 5 s for the rest to stop, and 2 s to spare.
ENV TASKLOOP_LISTEN=0.0.0.0:7717 \
    TASKLOOP_DATA_DIR=/var/lib/taskloop \
    TASKLOOP_SHUTDOWN_TIMEOUT=3s \
    LANG=C.UTF-8
USER 7717:7717
WORKDIR /home/taskloop
VOLUME /var/lib/taskloop
EXPOSE 7717
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["taskloop", "health"]
ENTRYPOINT ["taskloopd"]
