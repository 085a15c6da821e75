FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/threadline \
    && /opt/threadline/bin/pip install --no-cache-dir --constraint requirements.txt '.[redis]'

FROM python:3.13-slim
# Agents keep their folders private, so the user must have the id of their owner.
ARG UID=1000
RUN useradd --uid "$UID" --no-log-init --create-home --home-dir /home/threadline threadline \
    && install -d -o threadline -m 700 /data
COPY --from=build /opt/threadline /opt/threadline
ENV PATH=/opt/threadline/bin:$PATH HOME=/home/threadline THREADLINE_HOME=/data
USER threadline
ENTRYPOINT ["threadline"]
