<?xml version="1.0"?>
<!-- FsShell refuses to start without this file. -->
<configuration/>
