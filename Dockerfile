# docs/production.md has the steps. test/install/image.test.ts runs this file's commands.
FROM node:24-slim AS build
WORKDIR /src
COPY . .
RUN npm ci --ignore-scripts && npm pack
# What the package holds, with the dependencies of the lock file.
WORKDIR /opt/keelson
RUN tar -xzf /src/keelson-*.tgz --strip-components=1 \
  && cp /src/package-lock.json . \
  && npm ci --omit=dev --ignore-scripts \
  && npm run postinstall

FROM node:24-slim
COPY --from=build /opt/keelson /opt/keelson
WORKDIR /var/lib/keelson
RUN ln -s /opt/keelson/bin/keelson.js /usr/local/bin/keelson \
  && keelson init \
  && rm -r deploy/* \
  && mkdir data \
  && chown -R 1000:1000 .
# The base image's user node. Kubernetes can tell only from a number that it is not root.
USER 1000:1000
VOLUME /var/lib/keelson/data
HEALTHCHECK --interval=30s --timeout=15s --start-period=60s CMD ["keelson", "status"]
ENTRYPOINT ["keelson"]
CMD ["run", "--log", "json"]
