# Build from the project's root: docker build -f deploy/Dockerfile -t freshet .
# The image is Debian, not Alpine: the prebuilt binaries of the file lock library need glibc.
FROM node:26-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json tsconfig.build.json ./
COPY src src
COPY console console
COPY scripts/zod.vite.ts scripts/
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:26-slim
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY data data
RUN install -d -o node -g node -m 700 /data && ln -s /app/dist/cli/main.js /usr/local/bin/freshet
USER node
VOLUME /data
# These addresses are beyond loopback, so the server refuses to start until it is given a token.
ENV FRESHET_DATA_DIR=/data \
    FRESHET_LISTEN_ADDR=0.0.0.0:8080 \
    FRESHET_TCP_HOST=0.0.0.0 \
    FRESHET_ADMIN_ADDR=0.0.0.0:8090
EXPOSE 8080 8081 8090
ENTRYPOINT ["freshet"]
