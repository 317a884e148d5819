FROM golang:1.27-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN make install ${VERSION:+VERSION=$VERSION} && packaging/notices /usr/local/bin/freshet > /THIRD-PARTY-NOTICES.txt

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libstdc++6 && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --user-group --create-home --home-dir /project freshet
COPY --from=build /usr/local/bin/freshet /usr/local/bin/
COPY --from=build /THIRD-PARTY-NOTICES.txt /usr/share/doc/freshet/
USER freshet
WORKDIR /project
VOLUME /project
EXPOSE 7070
ENTRYPOINT ["freshet"]
CMD ["serve", "--listen", "0.0.0.0:7070"]
