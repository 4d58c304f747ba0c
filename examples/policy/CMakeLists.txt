cmake_minimum_required(VERSION 3.20)
project(aimd LANGUAGES C)

find_package(tidegate REQUIRED)
tidegate_add_policy(aimd_v1 aimd_v1.c)
tidegate_add_policy(aimd_v2 aimd_v2.c)
configure_file(aimd.conf aimd.conf COPYONLY)
